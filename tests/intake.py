"""A simulated season as the results that a head would have sent, and a model to screen it with."""

from datetime import datetime, timedelta
from functools import cache

from milkspec.simulator.season import simulated_season, waters
from milkspec_models.model.file import model_id, save_model
from milkspec_models.training import train
from tests.calibration import simulated_milk
from tests.records import arrival, measured

SUPPLIERS, DAYS, WATERED_FROM = 12, 25, 36  # the last is a delivery's number
WATERER = "S004"

_MIDNIGHT = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0)


@cache
def trained_model(seed=0):
    return train(simulated_milk(100, seed), learners=["ridge"], features=["log"], board="pico")


def keep_model(home, model):
    home.private_folder("models")
    save_model(model, home.model_file(model_id(model)))
    return model_id(model)


@cache
def _spectra():
    season = simulated_season(SUPPLIERS, DAYS, seed=1, practices={3: waters(25, WATERED_FROM)})
    return season.suppliers, season.read().round(6).tolist()


def shift_time(shift):
    """The season ended yesterday evening."""
    return (_MIDNIGHT - timedelta(days=DAYS) + timedelta(hours=9 + 12 * shift)).astimezone()


def season_results(model, shifts=range(2 * DAYS), change=lambda shift, supplier: {}, **details):
    """`change` gives other details for one can, such as its `reflectance`."""
    suppliers, spectra = _spectra()
    arrivals = []
    for shift in shifts:
        for place, supplier in enumerate(suppliers):
            can = {"supplier": supplier, "model": model} | details | change(shift, supplier)
            reflectance = can.pop("reflectance", spectra[shift][place])
            can["measurement"] = measured()[0][0]["measurement"] | {"reflectance": reflectance}
            time = shift_time(shift) + timedelta(minutes=place)
            arrivals.append(arrival(1 + shift * SUPPLIERS + place, time=time, **can))
    return arrivals
