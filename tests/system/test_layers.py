import shutil

from tests.support.programs import ROOT, run


def test_an_include_against_the_architecture_fails_the_lint(tmp_path):
    for folder in ("common", "guest", "host", "proto", "docs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    run(ROOT / "scripts/check-layers", tmp_path)
    (tmp_path / "host/model/x.h").write_text('#include "host/render/words.h"\n')
    assert (
        "does not let model include host/render"
        in run(ROOT / "scripts/check-layers", tmp_path, status=1).stdout
    )
