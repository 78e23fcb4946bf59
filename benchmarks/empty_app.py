"""The cheapest FastAPI route, as a yardstick."""

from fastapi import FastAPI

app = FastAPI()


@app.post("/empty")
async def empty():
    return {}
