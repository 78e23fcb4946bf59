"""The public contract's bodies, shared by the API and the client."""
