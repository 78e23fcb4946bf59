"""Calls a service with KServe's client, and prints what it saw.

It runs in KServe's own environment.
"""

import asyncio
import json
import sys

import httpx
import numpy as np
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig


async def main(url, vectors):
    async with InferenceRESTClient(RESTConfig(protocol="v2")) as client:
        seen = {
            "health": [
                await client.is_server_live(url),
                await client.is_server_ready(url),
            ]
        }
        seen["models"] = [
            await client.is_model_ready(url, name) for name in ("vectors", "absent")
        ]
        for binary in (False, True):
            tensor = InferInput("vectors", list(vectors.shape), "FP64")
            tensor.set_data_from_numpy(vectors, binary)
            reply = await client.infer(
                url, InferRequest("vectors", [tensor]), "vectors"
            )
            seen["binary" if binary else "json"] = {
                each.name: each.as_numpy().tolist() for each in reply.outputs
            }
        try:
            await client.infer(url, InferRequest("absent", [tensor]), "absent")
        except httpx.HTTPStatusError as error:
            seen["error"] = str(error)
    print(json.dumps(seen, default=bytes.decode))


asyncio.run(main(sys.argv[1], np.array(json.loads(sys.argv[2]))))
