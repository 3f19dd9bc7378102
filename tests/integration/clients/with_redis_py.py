"""Usage: python with_redis_py.py PORT. redis-py with its default settings."""

import sys

import redis

client = redis.Redis("127.0.0.1", int(sys.argv[1]))
values = {f"key{i}": b"%d" % i for i in range(50)}
assert client.mset(values)
assert client.mget(values) == list(values.values())
assert sorted(client.scan_iter("key*")) == sorted(key.encode() for key in values)
assert client.hset("hash", mapping={"f": 1}) and client.hgetall("hash") == {b"f": b"1"}
assert client.info()["db0"]["keys"] == 51
assert client.client_setname("app") and client.client_list()[0]["name"] == "app"

assert client.pipeline().incr("{u}a").incr("{u}b").execute() == [1, 1]
assert client.transaction(lambda pipe: (pipe.multi(), pipe.incr("{u}a")), "{u}a") == [2]
for key in list(values)[:6]:
    with client.lock(f"lock:{key}", timeout=60):
        assert client.exists(f"lock:{key}")
assert client.rpush("jobs", "a") and list(client.blpop("jobs")) == [b"jobs", b"a"]

listener = client.pubsub()
listener.subscribe("news")
assert listener.get_message(timeout=20)["type"] == "subscribe"
assert client.publish("news", "hello") == 1
assert listener.get_message(timeout=20)["data"] == b"hello"
