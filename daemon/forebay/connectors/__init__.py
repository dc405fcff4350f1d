"""The interface that the engine calls, code that connectors share, and one folder for each type of integration."""
