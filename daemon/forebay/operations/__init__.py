"""The operations that operators run, written once for the command line, the management API and the console.

An operation takes a `Context`, checks the actor's role, and acts. If it changes anything or returns lead data, it
writes an audit entry in the same transaction as the change. `declaration.py` explains how to add an operation.
"""
