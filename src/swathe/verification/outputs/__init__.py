"""Whether two models of any kind are the same, judged by tables of their outputs."""
