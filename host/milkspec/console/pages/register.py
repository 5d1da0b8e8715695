"""The supplier register: listing, editing, importing and merging."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi import APIRouter, Request, Response, UploadFile

from milkspec.console.downloads import Ending, download
from milkspec.console.rendering import Field, TheConsole, go_to, render
from milkspec.fleet.limits import milk_kinds
from milkspec.records import register
from milkspec.records.lookups import find_supplier
from milkspec.records.tables import register_table
from milkspec_head.errors import MilkspecError

router = APIRouter(prefix="/suppliers/register")
_PAGE = 100
_MAX_NOTE_CHARACTERS = 1000  # it travels in the address
Typed = Field


@router.get("")
def listing(
    request: Request, console: TheConsole, after: str = "", imported: int = 0, note: str = ""
) -> Response:
    suppliers = register.registered(console.store, after, _PAGE + 1)
    return render(
        request,
        "register.html",
        suppliers=suppliers[:_PAGE],
        more=suppliers[_PAGE - 1].id if suppliers[_PAGE:] else None,
        kinds=milk_kinds(console.home),
        imported=imported,
        note=note,
    )


@router.get(".{ending}")
def listing_file(console: TheConsole, ending: Ending) -> Response:
    return download(console.home, register_table(console.store), "supplier-register", ending)


@router.post("/add")
def add(console: TheConsole, id: Typed = "", name: Typed = "", milk: Typed = "") -> Response:
    if known := find_supplier(console.store, id):
        raise MilkspecError(f"That ID is taken: it belongs to {known}.")
    return edit(console, id, name, milk)


@router.post("/edit")
def edit(console: TheConsole, id: Typed = "", name: Typed = "", milk: Typed = "") -> Response:
    supplier = register.checked_supplier(id, name, milk, milk_kinds(console.home))
    register.list_suppliers(console.store, [supplier])
    return go_to("/suppliers/history", id=supplier.id)


@router.post("/upload")
def upload(console: TheConsole, file: UploadFile) -> Response:
    with TemporaryDirectory(dir=console.home.private_folder()) as scratch:
        path = Path(scratch, "The file")  # as its refusals call it
        with path.open("wb") as copy:
            shutil.copyfileobj(file.file, copy)
        count, notes = register.import_suppliers(console.store, path, milk_kinds(console.home))
    return go_to("/suppliers/register", imported=count, note=" ".join(notes)[:_MAX_NOTE_CHARACTERS])


@router.post("/merge")
def merge(
    console: TheConsole, id: Typed = "", into: Typed = "", who: Typed = "", why: Typed = ""
) -> Response:
    kept = register.merge_suppliers(console.store, id, into, who, why)
    return go_to("/suppliers/history", id=kept)


@router.post("/separate")
def separate(console: TheConsole, id: Typed = "") -> Response:
    register.separate_supplier(console.store, id)
    return go_to("/suppliers/history", id=id)
