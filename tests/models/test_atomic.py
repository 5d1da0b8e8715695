import pytest

from milkspec_models.atomic import PRIVATE, atomic_write, write_atomically


def test_a_failure_leaves_the_earlier_file_and_nothing_else(tmp_path):
    path = tmp_path / "keys"
    write_atomically(path, "earlier", PRIVATE)
    with pytest.raises(OSError, match="keys"), atomic_write(path) as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "earlier"
    assert path.stat().st_mode & 0o777 == PRIVATE


def test_two_writers_never_mix(tmp_path):
    with atomic_write(tmp_path / "file") as first:
        first.write(b"the first")
        write_atomically(tmp_path / "file", "the second, which is longer")
    assert (tmp_path / "file").read_text() == "the first"
