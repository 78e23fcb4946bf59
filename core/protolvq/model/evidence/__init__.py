"""What validation showed of a model, in the form that is stored with it."""
