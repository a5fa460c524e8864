"""Running a study's designs: run identity, chunks, MPI execution, the store, and what it all costs."""
