"""What loops run over: bounds of every type and place, unrolling, and deep or ragged nests."""
