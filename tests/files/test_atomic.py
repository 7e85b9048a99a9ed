import os
import stat

import pytest

from leafbound.files.atomic import atomic_path, check_not_input


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def fill_the_disk():
        with atomic_path(tmp_path / "out") as temporary:
            temporary.write_text("half")
            raise OSError("No space left")

    (tmp_path / "out").write_text("old")
    with pytest.raises(OSError, match="No space"):
        fill_the_disk()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]


def test_permissions_are_ordinary_or_those_of_the_replaced_file(tmp_path):
    plain, out = tmp_path / "plain", tmp_path / "out"
    plain.touch()
    with atomic_path(out) as temporary:
        temporary.write_text("new")
    assert out.stat().st_mode == plain.stat().st_mode
    out.chmod(0o600)
    with atomic_path(out) as temporary:
        temporary.write_text("newer")
    assert (stat.S_IMODE(out.stat().st_mode), out.read_text()) == (0o600, "newer")


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_refused_as_output_under_any_name(tmp_path, link):
    (tmp_path / "in").touch()
    link(tmp_path / "in", tmp_path / "alias")
    check_not_input(tmp_path / "other", tmp_path / "in")
    with pytest.raises(ValueError, match="overwrite the input"):
        check_not_input(tmp_path / "alias", tmp_path / "in")
    with pytest.raises(ValueError, match="inside the input"):
        check_not_input(tmp_path / "other", tmp_path)
