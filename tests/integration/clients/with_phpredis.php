<?php
// Usage: php with_phpredis.php PORT. phpredis with its default settings, and its session handler.

function check($actual, $expected) {
  if ($actual !== $expected) throw new Exception(var_export($actual, true));
}

$port = (int) $argv[1];
ini_set('session.save_handler', 'redis');
ini_set('session.save_path', "tcp://127.0.0.1:$port");
session_start();
$_SESSION['user'] = 'ada';
session_write_close();
$_SESSION = [];
session_start();
check($_SESSION, ['user' => 'ada']);

$keys = array_map(fn ($i) => "key$i", range(10, 59));
// The second round reuses the persistent connection.
foreach ([1, 2] as $round) {
  $client = new Redis();
  $client->pconnect('127.0.0.1', $port);
  check($client->select(0), true);
  check($client->mset(array_combine($keys, $keys)), true);
  check($client->mget($keys), $keys);
  check($client->multi()->incr('{u}a')->incr('{u}b')->exec(), [$round, $round]);
  check($client->pipeline()->get('key10')->get('key11')->exec(), ['key10', 'key11']);
  $scanned = [];
  $cursor = null;
  while (($page = $client->scan($cursor, 'key*')) !== false) array_push($scanned, ...$page);
  sort($scanned);
  check($scanned, $keys);
  check($client->info()['role'], 'master');
  unset($client);
}
