"""Files: other tools' tables, writing that is all or nothing, provenance and digests."""
