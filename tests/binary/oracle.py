import pefile

from gpuwhy.binary.data import open_data
from gpuwhy.binary.pe import Pe

pefile.MAX_IMPORT_SYMBOLS = 1 << 17


def agrees_with_pefile(path):
    """On imports and exports, as far as pefile reads a name."""
    with pefile.PE(str(path), fast_load=True, max_symbol_exports=1 << 16) as theirs, open_data(str(path)) as data:
        theirs.parse_data_directories(directories=[0, 1])
        ours, imports = Pe(data), {}
        for entry in getattr(theirs, "DIRECTORY_ENTRY_IMPORT", []):
            names = [each.name.decode() for each in entry.imports if not each.import_by_ordinal]
            imports.setdefault(entry.dll.decode(), []).extend(names)
        symbols = theirs.DIRECTORY_ENTRY_EXPORT.symbols if hasattr(theirs, "DIRECTORY_ENTRY_EXPORT") else []
        exports = {each.name.decode() for each in symbols if each.name}
        cut = {dll: [name[:512] for name in names] for dll, names in ours.imports().items()}
        return cut == imports and {name[:512] for name in ours.export_names()} == exports
