import re
import tracemalloc

import numpy as np
import pytest
import spectral
from scipy.ndimage import uniform_filter1d

from milkspec.imaging import reflectance
from milkspec.imaging.cubes import CubeMethod, extract_cubes
from milkspec.imaging.labels import Labelling
from milkspec_head.errors import MilkspecError
from tests.images import records, save_cube

NM = np.arange(400, 1000, 50)
JAM = np.linspace(0.05, 0.6, len(NM))


@pytest.fixture
def scene():
    """Jam on lines 10 to 29 and samples 5 to 44 of a white dish, with a glint in it."""
    random = np.random.default_rng(0)
    values = np.full((40, 50, len(NM)), 0.9)
    values[10:30, 5:45] = JAM * random.uniform(0.5, 1.2, (20, 40, 1))
    values[14, 12] = 1
    return (values * random.normal(1, 0.02, values.shape)).astype("f4")


def spectra(*files, **settings):
    table = extract_cubes(files, CubeMethod(**settings), Labelling())
    first = 4 if "inputs" in table.header else 3
    return np.array([row[first:] for row in table.rows], float)


def by_hand(scene):
    """The 2 × 2 cells inside the margin, masked by Spectral Python's own angles."""
    mask = spectral.spectral_angles(scene, JAM[None])[..., 0] < 0.2
    cells = [np.s_[top : top + 8, left : left + 16] for top in (12, 20) for left in (9, 25)]
    return np.array([scene[cell][mask[cell]].mean(axis=0) for cell in cells])


@pytest.mark.parametrize("interleave", ["bil", "bip", "bsq"])
@pytest.mark.parametrize("byteorder", [0, 1])
def test_cells_are_masked_means_in_any_layout(tmp_path, scene, monkeypatch, interleave, byteorder):
    monkeypatch.setattr(reflectance, "_BLOCK_VALUES", 2000)
    path = save_cube(tmp_path / "a.hdr", scene, NM, interleave=interleave, byteorder=byteorder)
    assert spectra(path, grid=2, unit_length=False) == pytest.approx(by_hand(scene), rel=1e-5)


@pytest.mark.parametrize("lines", [1, 7, 40])
def test_references_undo_the_lamp_and_the_dark_current(tmp_path, scene, lines):
    random = np.random.default_rng(1)
    shape = (40 if lines == 40 else 1, *scene.shape[1:])
    dark, lamp = random.uniform(100, 300, shape), random.uniform(1000, 3000, shape)
    lamp[:, 0] = 0  # a dead column
    save_cube(tmp_path / "a.hdr", dark + lamp * scene, NM)
    for name, levels in ("WHITEREF_a", dark + lamp), ("DARKREF_a", dark):
        save_cube(tmp_path / f"{name}.hdr", np.broadcast_to(levels, (lines, 50, 12)).copy(), NM)
    assert spectra(tmp_path, grid=2, unit_length=False) == pytest.approx(by_hand(scene), rel=1e-4)


def test_smoothing_and_unit_length(tmp_path, scene):
    path = save_cube(tmp_path / "a.hdr", scene, NM / 1000)  # in micrometres
    table = extract_cubes([path], CubeMethod(grid=2, smooth_bands=5), Labelling())
    assert table.header[3:] == ["inputs", *map(str, NM[2:-2])]
    assert {row[3] for row in table.rows} == {"unstated"}
    assert [row[:2] for row in table.rows] == [[f"a#r{r}c{c}", "a"] for r in "12" for c in "12"]
    smooth = uniform_filter1d(by_hand(scene), 5)[:, 2:-2]
    expected = smooth / np.linalg.norm(smooth, axis=1, keepdims=True)
    assert np.array([row[4:] for row in table.rows]) == pytest.approx(expected, rel=1e-5)


def test_a_speck_does_not_stretch_the_crop(tmp_path, scene):
    expected = by_hand(scene)
    scene[0, 0] = JAM
    path = save_cube(tmp_path / "a.hdr", scene, NM)
    assert spectra(path, grid=2, unit_length=False) == pytest.approx(expected, rel=1e-5)


def test_the_spot_finds_a_sample_off_centre(tmp_path, scene):
    path = save_cube(tmp_path / "a.hdr", np.vstack([scene, np.ones_like(scene)]), NM)
    assert spectra(path, spot=(0.5, 0.25))[0] == pytest.approx(JAM / np.linalg.norm(JAM), rel=0.01)


def test_the_headers_scale_bad_bands_and_no_data_are_honoured(tmp_path):
    values = np.full((20, 20, 12), 5000, "i2")
    values[4, 4, 3] = 5500
    fields = {"reflectance scale factor": 1e4, "bbl": [0] + [1] * 11, "data ignore value": 5500}
    path = save_cube(tmp_path / "a.hdr", values, NM, fields)
    method = CubeMethod(unit_length=False, range_nm=(400, 600))
    [row] = records(extract_cubes([path, path.with_suffix(".img")], method, Labelling()))
    assert list(row.items())[3:] == [(nm, 0.5) for nm in ("450", "500", "550", "600")]


def test_a_cube_is_never_held_whole(tmp_path):
    values = np.full((400, 400, 100), 100, "u1")
    path = save_cube(tmp_path / "a.hdr", values, np.arange(400, 900, 5))
    tracemalloc.start()
    assert spectra(path) == pytest.approx(np.full((1, 100), 0.1))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4 * values.size / 3


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("ENVI", "", "damaged"),
        ("lines = 40", "lines = many", "damaged"),
        ("interleave = bip", "interleave = other", "damaged"),
        ("data type = 4", "data type = 99", "damaged"),
        ("lines = 40", "lines = 41", "96,000 bytes but its header describes 98,400"),
        ("lines = 40", "lines = 39", "96,000 bytes but"),
        ("lines = 40", "lines = 40000000", "past the limit"),
        ("wavelength =", "colour =", "0 wavelengths for 12 bands"),
        ("450.0", "455.0", "at other steps"),
        ("400.0", "390.0", "from 390 to 950 nm but"),
        ("450.0", "400.0", "the same wavelength"),
    ],
)
def test_a_bad_cube_is_named(tmp_path, scene, old, new, complaint):
    for name in ("a", "b", "bad"):
        path = save_cube(tmp_path / f"{name}.hdr", scene, NM)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(MilkspecError, match=rf"^\S*bad\.\w+ .*{complaint}"):
        spectra(tmp_path)


def test_references_that_cannot_work_are_refused(tmp_path, scene):
    cube = save_cube(tmp_path / "a.hdr", scene, NM)
    white = save_cube(tmp_path / "white.hdr", np.ones_like(scene), NM)
    dark = save_cube(tmp_path / "dark.hdr", np.zeros_like(scene), NM)
    narrow = save_cube(tmp_path / "narrow.hdr", scene[:, :9], NM)
    counts = save_cube(tmp_path / "counts.hdr", (scene * 1000).astype("u2"), NM)
    for files, settings, complaint in [
        ([cube], {"white": narrow}, "narrow.hdr differs"),
        ([cube], {"dark": dark}, "give --white"),
        ([cube], {"white": dark, "dark": white}, "brighter than dark"),
        ([cube], {"grid": 32}, "holds none of the sample"),
        ([cube, counts], {}, "counts.hdr holds raw counts"),
    ]:
        with pytest.raises(MilkspecError, match=complaint):
            spectra(*files, **settings)


def with_header(tmp_path, scene, old, new):
    path = save_cube(tmp_path / "a.hdr", scene, NM, interleave="bil", byteorder=0)
    path.write_text(re.sub(old, new, path.read_text()))
    return path


def test_a_cube_without_a_byte_order_is_little_endian_with_a_note(tmp_path, scene):
    path = with_header(tmp_path, scene, "byte order.*\n", "")
    assert spectra(path, grid=2, unit_length=False) == pytest.approx(by_hand(scene), rel=1e-5)
    assert "little-endian was assumed" in str(
        extract_cubes([path], CubeMethod(), Labelling()).notes
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("interleave.*\n", "", "does not give the cube's interleave"),
        (r"\Z", "wavelength units = Wavenumber\n", "by wavenumber and not by wavelength"),
        ("wavelength = {[^}]*}", f"wavelength = {set(range(1, 13))}", "by position"),
    ],
)
def test_a_header_is_refused_for_its_true_fault(tmp_path, scene, old, new, message):
    with pytest.raises(MilkspecError, match=message):
        spectra(with_header(tmp_path, scene, old, new))
