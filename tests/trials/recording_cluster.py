"""Stands where a cluster would, on loopback. It runs in the client's venv, which has gRPC.

It prints its port, and then each call as a line of JSON. Every answer is empty, until it refuses to start a job.
"""

import json
from concurrent.futures import ThreadPoolExecutor

import grpc


class Recorder(grpc.GenericRpcHandler):
    def service(self, call):
        method = call.method.rpartition("/")[2]

        def answer(request, context):
            print(json.dumps([method, request.decode("latin-1")]), flush=True)
            if method.startswith("Init") and method.endswith("Job"):
                context.abort(grpc.StatusCode.FAILED_PRECONDITION, "this is not a cluster")
            return b""

        return grpc.unary_unary_rpc_method_handler(answer)


server = grpc.server(ThreadPoolExecutor(1), [Recorder()])
port = server.add_insecure_port("127.0.0.1:0")
server.start()
print(port, flush=True)
server.wait_for_termination()
