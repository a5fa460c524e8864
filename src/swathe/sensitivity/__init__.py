"""Which parameters matter, after Fonoberova, Fonoberov and Mezic (2013). Tables in, tables out."""
