# Usage: ruby with_redis_rb.rb PORT. redis-rb with its default settings.
require "redis"

def check(actual, expected)
  raise "#{actual.inspect} is not #{expected.inspect}" unless actual == expected
end

client, listener = Array.new(2) { Redis.new(host: "127.0.0.1", port: Integer(ARGV[0])) }
keys = (10..59).map { |i| "key#{i}" }
check client.pipelined { |pipe| keys.each { |key| pipe.set(key, key) } }, ["OK"] * 50
check client.mget(*keys), keys
check client.scan_each.sort, keys
check client.watch("{u}a") { client.multi { |block| block.incr("{u}a") } }, [1]
client.rpush("jobs", "a")
check client.brpop("jobs"), %w[jobs a]
check client.info["role"], "master"

listener.subscribe("news") do |on|
  on.subscribe { check client.publish("news", "hello"), 1 }
  on.message do |_, message|
    check message, "hello"
    listener.unsubscribe
  end
end
check listener.get("key10"), "key10"
