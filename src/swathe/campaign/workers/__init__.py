"""Making runs in processes of their own, on one rank or many, so that no run can harm another."""
