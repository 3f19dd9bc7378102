# Dalli 3 speaks binary.
require 'dalli'

def same(got, wanted)
  raise "#{got.inspect} is not #{wanted.inspect}" unless got == wanted
end

# The timeout is longer than the default only because test machines are slow.
cache = Dalli::Client.new(ARGV.join(':'), socket_timeout: 20)
values = (1..50).to_h { |i| ["key#{i}", { number: i }] }.merge('clé with spaces'.b => 1)
cache.multi { values.each { |key, value| cache.set(key, value) } }
same cache.get_multi(values.keys + ['absent']).transform_keys(&:b), values
same [cache.incr('count', 1, 0, 5), cache.incr('count', 2), cache.decr('count', 3)], [5, 7, 4]
same cache.add('key1', 0), false
cache.cas('key1') { |value| value[:number] + 1 }
same cache.gat('key1', 100), 2
same [cache.delete('key1'), cache.fetch('key1') { 'new' }], [true, 'new']
same cache.stats.values.first['curr_items'].to_i > 50, true
same cache.version.values.first.count('.'), 2
cache.flush
same cache.get('key2'), nil
print 'ok'
