from click.testing import CliRunner

from spallwatch.demo_plant import PLANT_FILE
from spallwatch_services.cli.main import main


def test_a_valid_plant_is_counted():
    result = CliRunner().invoke(main, ["check", str(PLANT_FILE)])
    assert (result.exit_code, result.stderr) == (0, "")
    assert "Machines: 7. Points: 13." in result.stdout


def test_every_error_is_listed_however_many(tmp_path):
    rows = "".join(f"m{number},de,fast\n" for number in range(50))
    (tmp_path / "points.csv").write_text(f"machine,point,rpm\n{rows}")
    (tmp_path / "plant.yaml").write_text("points: points.csv\nsources: {mqtt: {hots: broker}}\n")
    result = CliRunner().invoke(main, ["check", str(tmp_path / "plant.yaml")])
    lines = result.stderr.splitlines()
    assert result.exit_code == 2
    assert [line.split(":")[0] for line in lines[:50]] == [
        f"points.csv, row {row}" for row in range(2, 52)
    ]
    assert lines[50].startswith("plant.yaml, line 2: sources.mqtt")
    assert lines[51].endswith("has 51 errors")
