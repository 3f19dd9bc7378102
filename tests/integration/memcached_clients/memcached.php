<?php
// php-memcached speaks text by default, and binary for sessions.
[, $host, $port] = $argv;

function same($got, $wanted) {
    if ($got !== $wanted) {
        throw new Exception(var_export($got, true) . ' is not ' . var_export($wanted, true));
    }
}

foreach ([false, true] as $binary) {
    $cache = new Memcached();
    $cache->setOption(Memcached::OPT_BINARY_PROTOCOL, $binary);
    $cache->addServer($host, $port);
    $values = [];
    foreach (range(1, 50) as $i) $values["key$i"] = ['number' => $i];
    same($cache->setMulti($values), true);
    same($cache->getMulti([...array_keys($values), 'absent']), $values);
    same([$cache->add('count', 1), $cache->add('count', 9)], [true, false]);
    same($cache->increment('count', 2), 3);
    $cas = $cache->get('count', null, Memcached::GET_EXTENDED)['cas'];
    same([$cache->cas($cas, 'count', 4), $cache->cas($cas, 'count', 5)], [true, false]);
    same([$cache->touch('count', 100), $cache->delete('count')], [true, true]);
    same($cache->getStats()["$host:$port"]['curr_items'] >= 50, true);
    same(substr_count($cache->getVersion()["$host:$port"], '.'), 2);
    same([$cache->flush(), $cache->get('key1')], [true, false]);
}

ini_set('session.save_handler', 'memcached');
ini_set('session.save_path', "$host:$port");
foreach (range(1, 3) as $visit) {
    foreach (range(1, 10) as $user) {
        session_id("user$user");
        same(session_start(), true);
        $_SESSION['visits'] = ($_SESSION['visits'] ?? 0) + 1;
        same($_SESSION['visits'], $visit);
        same(session_write_close(), true);
    }
}
same([session_start(), session_destroy()], [true, true]);
echo 'ok';
