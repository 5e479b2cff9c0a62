"""What a fit returns, and the inference drawn from it."""
