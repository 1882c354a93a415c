"""Reads natural language: words, stems, sentences and dates, with each language's patterns as data. Pure."""
