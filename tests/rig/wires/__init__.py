"""One module for each model API that the scripted server speaks."""
