from tools.generate_protos import ROOT, generate


def test_generated_code_matches_the_proto_files(tmp_path):
    generate(tmp_path)

    def contents(root):
        return {p.name: p.read_text() for p in (root / "spallwatch/v1").glob("*_pb2*")}

    assert contents(ROOT / "shared") == contents(tmp_path), "run `make proto`"
