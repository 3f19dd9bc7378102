"""Seeded streams of Redis commands whose replies do not depend on time or on hash order."""

import hashlib
import random

from .wire import command, to_bytes

# A capital letter is a key of one type. Those of one command share a hash tag. "A" is any key.
ONE_SHARD = """
    SET S v | SET S i | SET S v NX GET | SET S v XX | GET S | GET K | GETDEL S | GETSET S v
    APPEND S v | INCR S | DECRBY S i | INCRBYFLOAT S i | STRLEN S | GETRANGE S i i | SETNX S v
    SETRANGE S n v | MSETNX S v S v | LCS S S | SETBIT S n 1 | BITCOUNT S | BITOP XOR S S S
    BITFIELD S INCRBY u8 0 i | TYPE K | RENAME S S | RENAMENX L L | COPY Z Z REPLACE | MOVE K 1
    EXPIREAT K 4000000000 | EXPIRETIME K | PERSIST K | OBJECT ENCODING Z | HSET H m v | HGET H m
    HGETALL H | HDEL H m | HINCRBY H m i | HMGET H m m | HSCAN H 0 | RPUSH L i i | LPUSH L v
    LPOP L | RPOP L n | LRANGE L i i | LMOVE L L LEFT RIGHT | LMPOP 2 L L LEFT | LPOS L i
    SORT L ALPHA | SORT L ALPHA STORE L | SADD E i i | SREM E i | SMEMBERS E | SMOVE E E i
    SINTERCARD 2 E E | SMISMEMBER E i i | ZADD Z i m | ZINCRBY Z 1.5 m | ZSCORE Z m | ZPOPMIN Z
    ZRANGE Z 0 -1 WITHSCORES | ZUNIONSTORE Z 2 Z Z | ZINTER 2 Z Z WITHSCORES | ZMPOP 1 Z MAX
    ZRANGESTORE Z Z 0 n | XADD X 1-* m v | XRANGE X - + COUNT 2 | XREAD COUNT 1 STREAMS X X 0 0
    XGROUP CREATE X m 0 | XREADGROUP GROUP m m COUNT 1 STREAMS X > | GEOADD G i i m
    GEODIST G m m | GEORADIUS G 0 0 500 km STORE G | PFADD P m | PFCOUNT P P | PFMERGE P P
    EVAL lua 1 S v | EVALSHA sha 1 S v | EVAL lua 0 v | MGET S K S | DEL K K | MSET S v S
    PUBLISH m v | PING | PING v | PING v v | ECHO v | UNWATCH | CLIENT SETNAME m | CLIENT GETNAME
    CLIENT SETNAME lua | ZUNION 3 Z Z | EVAL lua -1 | XREAD STREAMS X X 0 | SET S v v
""".replace("\n", "|")
ACROSS_SHARDS = """
    MGET A A A A A | MSET A v A v A v | DEL A A | UNLINK A A | EXISTS A A A A | TOUCH A A A | DBSIZE
    SCRIPT EXISTS sha m | SCRIPT LOAD lua | PUBSUB NUMSUB m m | PUBSUB NUMPAT | SCAN m
""".replace("\n", "|")
OUTSIDE_TRANSACTIONS = """
    SELECT 0 | SELECT 0 | SELECT 1 | SELECT 99 | EXEC | DISCARD | UNSUBSCRIBE | PUNSUBSCRIBE m
    HELLO 4 | AUTH m | CLIENT REPLY SKIP | CLIENT REPLY m
""".replace("\n", "|")
MALFORMED = "GET | GET S S | NOSUCH m | NOSUCH v v | OBJECT m | OBJECT ENCODING | CLIENT | MGET"
SCRIPT = "return {#KEYS, ARGV[1], KEYS[1] and redis.call('exists', KEYS[1])}"
TYPES = "SHLEZXGP"
TAGS = 8


def templates(*groups):
    return [entry.split() for group in groups for entry in group.split("|") if entry.strip()]


class Stream:
    def __init__(self, seed, split_transactions):
        self.random = random.Random(seed)
        self.split_transactions = split_transactions
        self.one_shard = templates(ONE_SHARD)
        self.any_shard = templates(ONE_SHARD, ACROSS_SHARDS, ACROSS_SHARDS)
        self.anything = self.any_shard + templates(OUTSIDE_TRANSACTIONS, MALFORMED)

    def word(self, token, tag):
        pick = self.random
        match token:
            case "A":
                return self.word("K", pick.randrange(TAGS))
            case "K":
                return self.word(pick.choice(TYPES), tag)
            case _ if len(token) == 1 and token in TYPES:
                return f"{{{tag}}}{token}{pick.randrange(2)}"
            case "v":
                size = pick.choices([0, 3, 40, 20000], [10, 100, 20, 1])[0]
                return bytes(pick.choices(b"ab1 \r\n\t\0\xff\"'\\*$", k=size))
        words = {
            "i": pick.randrange(-3, 6),
            "n": pick.randrange(5),
            "m": pick.choice("abc"),
            "lua": SCRIPT,
            "sha": hashlib.sha1(SCRIPT.encode()).hexdigest(),
        }
        return words.get(token, token)

    def request(self, template, tag=None):
        tag = self.random.randrange(TAGS) if tag is None else tag
        name = self.random.choice([str.upper, str.lower, str.title])(template[0])
        args = [self.word(token, tag) for token in template[1:]]
        if self.random.random() < 0.9 or any(isinstance(a, bytes) and len(a) > 99 for a in args):
            return command(name, *args)
        quoted = ['"' + "".join(f"\\x{byte:02x}" for byte in to_bytes(arg)) + '"' for arg in args]
        return " ".join([name, *quoted]).encode() + self.random.choice([b"\r\n", b"\n"])

    def transaction(self):
        pick = self.random
        tag = pick.randrange(TAGS)
        watched = pick.random() < 0.4
        spread = self.split_transactions and not watched
        steps = [["WATCH", "S", "L"], pick.choice(self.one_shard)] if watched else []
        steps += [["MULTI"]]
        steps += pick.choices(self.any_shard if spread else self.one_shard, k=pick.randrange(6))
        steps += pick.choices(templates("BLPOP L L 0 | BZPOPMIN Z 0"), k=pick.random() < 0.2)
        if pick.random() < 0.2:
            steps.insert(len(steps) - pick.randrange(2), ["SELECT", pick.choice(["0", "1", "99"])])
        steps += pick.choices(templates(MALFORMED), k=pick.random() < 0.1)
        steps += [["EXEC"] if pick.random() < 0.9 else ["DISCARD"]]
        return [self.request(step, None if spread else tag) for step in steps]

    def served_wait(self):
        key = self.word("L", self.random.randrange(TAGS)) + "queue"
        return [command("RPUSH", key, 1), command("BRPOP", key, 0), command("LLEN", key)]

    def subscription(self):
        steps = "SUBSCRIBE m m | PSUBSCRIBE m | SSUBSCRIBE m | UNSUBSCRIBE m | PING | PING v"
        chosen = self.random.choices(templates(steps), k=4)
        ending = "UNSUBSCRIBE a b c | PUNSUBSCRIBE a b c | SUNSUBSCRIBE a b c"
        return [self.request(step) for step in chosen + templates(ending)]

    def requests(self, count):
        kinds = [
            lambda: [self.request(self.random.choice(self.anything))],
            self.transaction,
            self.served_wait,
            self.subscription,
        ]
        # The script is known from the start, and the PING takes up a CLIENT REPLY SKIP.
        yield command("EVAL", SCRIPT, 0)
        for kind in self.random.choices(kinds, [100, 8, 1, 0.5], k=count):
            requests = kind()
            yield from [b"PING\r\n"] * (len(requests) > 1) + requests
        yield b"PING\r\n"
