"""Selection, parsing and profiling of the columns that have no role such as case, activity or timestamp."""
