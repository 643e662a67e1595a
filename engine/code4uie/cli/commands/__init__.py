"""One module a command, with `add_arguments(parser)` and `run(arguments)`, which returns the exit status."""

PURPOSES = {
    "demo": "extract from a shipped sample with the embedded model: no key, no server",
    "extract": "extract from documents; the same command resumes",
    "train": "train a student: a small model that runs a hundred times faster than an LLM, for nothing",
    "index": "precompute the examples' embeddings and search graph",
    "evaluate": "score results against gold labels",
    "convert": "any labelled format to records, and records to tables and other formats",
    "status": "how a running or stopped job stands",
    "view": "write results as one offline HTML page",
    "review": "write a page of the documents most worth checking, to correct them in",
    "apply": "put the corrections that a page saved into the results",
    "bench": "measure your job at several widths, and name the one to use",
    "schemas": "list the ready-made schemas, or print one",
}
