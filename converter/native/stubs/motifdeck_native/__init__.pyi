from motifdeck_native import deck, exporters, extract, importers, summary, trace

__all__ = ["deck", "exporters", "extract", "importers", "summary", "trace"]
