"""Models: outputs from a setting and a seed. Built-in models and adapters share one interface, `base.Model`."""
