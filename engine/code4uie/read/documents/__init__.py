"""Files of plain documents: JSON, tables, web pages, Word files and PDF."""
