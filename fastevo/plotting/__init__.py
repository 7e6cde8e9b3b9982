"""Figure components that apply to a result of any model."""
