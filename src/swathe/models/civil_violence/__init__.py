"""Civil violence: citizens turn active where officers are few (Fonoberova, Fonoberov and Mezic, 2013)."""
