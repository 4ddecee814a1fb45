"""One signal in g, in every format. `WRITERS[name](path, signal, rate_hz)` states the rate."""

import h5py
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import scipy.io
import soundfile
from nptdms import ChannelObject, TdmsWriter

# Integer audio holds the signal at this fraction of full scale for each g.
FS_PER_G = 1 / 16


def text(
    path, signal, rate_hz, *, sep=",", mark=".", above="", units=False, encoding="utf-8", end="\n"
):
    names = f"Time{sep}Accel\ns{sep}g" if units else f"Time (s){sep}Accel (g)"
    rows = (
        f"{n / rate_hz:.5f}{sep}{value:.7g}".replace(".", mark) for n, value in enumerate(signal)
    )
    path.write_text(above + "\n".join([names, *rows]) + "\n", encoding=encoding, newline=end)


def xlsx(path, signal, rate_hz):
    book = openpyxl.Workbook(write_only=True)
    book.create_sheet("Notes").append(["Measured on", 3])
    sheet = book.create_sheet("Data")
    for row in (["Pump 3"], [], ["Time [ms]", "Accel [g]"]):
        sheet.append(row)
    for n, value in enumerate(signal):
        sheet.append([1000 * n / rate_hz, float(value)])
    book.save(path)


def mat5(path, signal, rate_hz):
    scipy.io.savemat(path, {"run": {"accel": signal[:, None], "Fs": rate_hz, "unit": "g"}})


def mat73(path, signal, rate_hz):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("run/accel", data=signal[None], compression="gzip")
        file["run/Fs"] = [[float(rate_hz)]]
        file["run/unit"] = np.array([[ord("g")]], np.uint16)
        file["run/unit"].attrs["MATLAB_class"] = np.bytes_("char")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def tdms(path, signal, rate_hz, segments=5):
    properties = {"wf_increment": 1 / rate_hz, "unit_string": "g"}
    with TdmsWriter(path) as writer:
        for part in np.array_split(signal, segments):
            writer.write_segment([ChannelObject("Run", "Accel", part, properties)])


def parquet(path, signal, rate_hz):
    offsets = np.rint(np.arange(len(signal)) * 1e6 / rate_hz).astype("timedelta64[us]")
    table = pa.table({"at": np.datetime64("2024-05-01T10:00") + offsets, "accel_g": signal})
    pyarrow.parquet.write_table(table, path, row_group_size=max(1, len(signal) // 3))


def uff(path, signal, rate_hz, *, binary=False, double=False, stated=None, kind=1):
    data = signal.astype("<f8" if double else "<f4").tobytes()
    axis = "{:10}    0    0    0 {:20} {:20}".format
    lines = [
        "    -1",
        f"    58b     1     2          11{len(data):12}     0     0" if binary else "    58",
        *["NONE"] * 5,
        f"{kind:5}         0    0         0 Accel              0   0 NONE               0   0",
        f"{4 if double else 2:10}{stated or len(signal):10}{1:10}"
        f"{0:13.5E}{1 / rate_hz:13.5E}{0:13.5E}",
        axis(17 if kind == 1 else 18, "Time", "s"),
        axis(12, "Acceleration", "g"),
        *[axis(0, "NONE", "NONE")] * 2,
    ]
    if not binary:
        form, across = ("{:20.12E}", 4) if double else ("{:13.5E}", 6)
        rows = (signal[at : at + across] for at in range(0, len(signal), across))
        lines += ["".join(map(form.format, row)) for row in rows]
    head = "".join(line.ljust(80) + "\n" for line in lines).encode()
    path.write_bytes(head + (data if binary else b"") + b"    -1\n")


def lvm(path, signal, rate_hz, *, times=False):
    head = (
        "LabVIEW Measurement\t\nWriter_Version\t2\nSeparator\tTab\nDecimal_Separator\t,\n"
        f"X_Columns\t{'One' if times else 'No'}\n***End_of_Header***\t\n\t\nChannels\t1\t\n"
        f"Samples\t{len(signal)}\t\nY_Unit_Label\tg\t\nX_Dimension\tTime\t\n"
        f"Delta_X\t{1 / rate_hz:.6f}\t\n***End_of_Header***\t\t\nX_Value\tAccel\tComment\n"
    )
    rows = (f"{f'{n / rate_hz:.6f}' * times}\t{value:.6f}\n" for n, value in enumerate(signal))
    path.write_text((head + "".join(rows)).replace(".", ","), newline="\r\n")


def _audio(subtype):
    return lambda path, signal, rate_hz: soundfile.write(path, signal * FS_PER_G, rate_hz, subtype)


def _with(writer, **options):
    return lambda *arguments: writer(*arguments, **options)


WRITERS = {
    "16.wav": _audio("PCM_16"),
    "24.wav": _audio("PCM_24"),
    "float.wav": _audio("FLOAT"),
    "24.flac": _audio("PCM_24"),
    "timed.npy": lambda path, x, rate_hz: np.save(path, [np.arange(len(x)) / rate_hz, x]),
    "clean.csv": text,
    "excel.csv": _with(text, encoding="utf-8-sig", end="\r\n"),
    "german.csv": _with(
        text, sep=";", mark=",", above="Kühler 3;\n;\n\n", units=True, encoding="cp1252", end="\r\n"
    ),
    "unicode.txt": _with(text, sep="\t", encoding="utf-16", end="\r\n"),
    "mac.csv": _with(text, end="\r"),
    "spaces.dat": _with(text, sep="   ", above="# Pump 3\n"),
    "book.xlsx": xlsx,
    "v5.mat": mat5,
    "v73.mat": mat73,
    "run.tdms": tdms,
    "run.parquet": parquet,
    "ascii.uff": uff,
    "double.unv": _with(uff, double=True),
    "binary.uff": _with(uff, binary=True),
    "step.lvm": lvm,
    "times.lvm": _with(lvm, times=True),
}


def options_for(name):
    return {"sensitivity": f"{FS_PER_G}FS/g"} if name.endswith((".wav", ".flac")) else {}
