"""The daemon's side of jobs: the routes that workers call, the worker protocol, and the pool of workers."""
