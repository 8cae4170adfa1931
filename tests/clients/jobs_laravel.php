<?php

// Usage: php jobs_laravel.php PORT

declare(strict_types=1);

use Illuminate\Broadcasting\Broadcasters\RedisBroadcaster;
use Illuminate\Container\Container;
use Illuminate\Queue\RedisQueue;
use Illuminate\Redis\RedisManager;

require 'Illuminate/Broadcasting/autoload.php';
require 'Illuminate/Queue/autoload.php';
require 'Illuminate/Redis/autoload.php';

$port = (int) $argv[1];
$redis = new RedisManager(new Container(), 'phpredis', ['default' => ['host' => '127.0.0.1', 'port' => $port]]);
$queue = new RedisQueue($redis, 'default', 'default', 60, 1);
$queue->setContainer(new Container());

$started = microtime(true);
$queue->later(2, 'Remind', ['user' => 17]);
$queue->push('Resize', ['file' => 'a/17.png']);
$job = $queue->pop();
echo "first {$job->getName()} {$job->attempts()}\n";
$job->release();
$job = $queue->pop();
echo "retry {$job->payload()['data']['file']} {$job->attempts()}\n";
$job->delete();

do {
    $job = $queue->pop();
} while ($job === null);
echo "delayed {$job->getName()} ", json_encode(microtime(true) - $started >= 1), "\n";
$job->delete();
echo "left {$queue->size()}\n";

(new RedisBroadcaster($redis))->broadcast(['news', 'sport'], 'Goal', ['minute' => 90]);
