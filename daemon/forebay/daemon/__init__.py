"""The daemon process: starting, reloading and stopping it, its listeners, and its periodic tasks."""
