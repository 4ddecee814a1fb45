"""Opens one work order for each alarm, however often it or the plant is restarted.

    spallwatch demo
    python examples/mes_client.py 127.0.0.1:50051 work_orders.db

The SQLite file stands for the MES. Set SPALLWATCH_TOKEN if the plant needs one.
"""

import os
import sqlite3
import sys
import time

import grpc

from spallwatch.v1.api_pb2 import WatchAlarmsRequest
from spallwatch.v1.api_pb2_grpc import MonitoringStub
from spallwatch.v1.plant_pb2 import Alarm, Severity

TABLES = """
CREATE TABLE IF NOT EXISTS work_orders (alarm_id TEXT PRIMARY KEY, asset, priority, text, done);
CREATE TABLE IF NOT EXISTS position (id INTEGER PRIMARY KEY, cursor TEXT);
"""
PASSING = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.RESOURCE_EXHAUSTED)


def record(mes: sqlite3.Connection, alarm: Alarm) -> None:
    """The alarm's id is the order's key, so a later event updates the order that it has."""
    asset, priority = alarm.asset_id or alarm.machine, Severity.Name(alarm.severity)
    text = f"{alarm.machine}/{alarm.point}: {alarm.reason}"
    order = (alarm.alarm_id, asset, priority, text, alarm.status == Alarm.STATUS_CLOSED)
    mes.execute("INSERT OR REPLACE INTO work_orders VALUES (?, ?, ?, ?, ?)", order)
    print(order, flush=True)


def main(address: str, path: str) -> None:
    mes = sqlite3.connect(path)
    mes.executescript(TABLES)
    plant = MonitoringStub(grpc.insecure_channel(address))
    token = os.environ.get("SPALLWATCH_TOKEN")
    metadata = [("authorization", f"Bearer {token}")] if token else []
    while True:
        (cursor,) = mes.execute("SELECT cursor FROM position").fetchone() or ("",)
        try:
            for update in plant.WatchAlarms(WatchAlarmsRequest(cursor=cursor), metadata=metadata):
                # One transaction: the cursor never gets ahead of the orders.
                with mes:
                    record(mes, update.event.alarm)
                    mes.execute("INSERT OR REPLACE INTO position VALUES (1, ?)", (update.cursor,))
        except grpc.RpcError as error:
            print(error.details(), file=sys.stderr)
            if error.code() == grpc.StatusCode.OUT_OF_RANGE:
                # The plant has a new database. Reading it from the start doubles no order.
                with mes:
                    mes.execute("DELETE FROM position")
            elif error.code() not in PASSING:
                sys.exit(1)
            time.sleep(1)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
