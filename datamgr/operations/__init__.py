"""One module a verb. Each returns one result model, which every face renders."""
