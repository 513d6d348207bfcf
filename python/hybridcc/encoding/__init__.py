"""From a table as the caller has it to the scaled inputs and targets of a network."""
