"""`spallwatch`, but with a worker that commits before it computes and is killed in between."""

import os
import signal
from collections.abc import Sequence

from spallwatch_services.cli.main import main
from spallwatch_services.runtime.records import Record
from spallwatch_services.runtime.worker import Worker

careful_step = Worker.step


def step(worker: Worker, records: Sequence[Record]) -> bool:
    if any(record.key and record.key.startswith(b"pump") for record in records):
        worker.mark_done(records)
        worker.commit(wait=True)
        os.kill(os.getpid(), signal.SIGKILL)
    return careful_step(worker, records)


if __name__ == "__main__":
    Worker.step = step
    main()
