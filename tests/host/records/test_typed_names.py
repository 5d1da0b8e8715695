"""A slip in how a name is saved must not make a new supplier or a new kind of milk."""

from milkspec.fleet.home import Home
from milkspec.fleet.limits_file import parse_limits
from milkspec.records.register import checked_milk, import_suppliers, registered
from milkspec.records.store import Store
from tests.models.tables.sheets import refused, save


def test_a_suppliers_number_is_the_same_with_a_decimal_point(tmp_path):
    path = save(tmp_path / "members.csv", {"ID": [12.0], "Name": ["Asha"], "Cows": [4]})
    with Store(Home(tmp_path)) as store:
        _, notes = import_suppliers(store, path, ["cow"])
        assert [supplier.id for supplier in registered(store)] == ["12"]
    assert "Did not use the numbers in 'Cows' of members.csv." in notes


def test_a_kind_of_milk_with_a_full_stop_is_refused():
    with refused("line 1: milk must be cow, buffalo, mixed or a kind with a table"):
        parse_limits(b'milk = "buffalo."\n[fat_pct]\nmin = 3\nresolution = 0.3\n', "limits.toml")
    with refused("name a kind of milk with one word"):
        parse_limits(b'["buffalo.".fat_pct]\nmin = 3\nresolution = 0.3\n', "limits.toml")


def test_a_kind_of_milk_in_full_width_letters_is_that_kind():
    goat = "".join(chr(ord(letter) + 0xFEE0) for letter in "Goat")
    text = f'[fat_pct]\nmin = 3\nresolution = 0.3\n["{goat}".fat_pct]\nmin = 4\n'
    kinds = list(parse_limits(text.encode(), "limits.toml")["kinds"])
    assert kinds == ["cow", "goat"]
    assert checked_milk(goat, kinds) == "goat"
