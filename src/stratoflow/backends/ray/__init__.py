"""The backend for a Ray cluster. Get Ray through `connection.connect` before importing the rest."""
