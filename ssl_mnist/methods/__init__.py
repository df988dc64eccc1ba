"""Training methods: loss terms, the phases that weight them, and the EMA teacher."""
