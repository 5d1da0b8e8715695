import pytest

from milkspec_head.suppliers import supplier_key


@pytest.mark.parametrize(
    ("key", "spellings"),
    [
        ("F17", ["F017", "f017", "F17", "F017 ", " f 0017", "F\u00a017"]),
        ("7", ["007", "7"]),
        ("0", ["0", "000"]),
        ("100", ["100", "0100"]),
        ("1007", ["1007", "1 007"]),
        ("R2-5", ["r02-005"]),
        ("Ф17", ["ф017"]),
    ],
)
def test_case_spaces_and_leading_zeros_make_no_new_supplier(key, spellings):
    assert {supplier_key(spelling) for spelling in [key, *spellings]} == {key}
