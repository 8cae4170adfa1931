# frozen_string_literal: true

require 'redis'

def connect
  Redis.new(host: '127.0.0.1', port: Integer(ARGV[0]), id: 'round-trip')
end

subscriber = connect

# This returns only when a confirmation says that no subscription is left.
subscriber.subscribe('news') do |on|
  on.subscribe { subscriber.psubscribe('n*') }
  on.psubscribe { 3.times { |i| puts "published #{connect.publish('news', "hello-#{i}")}" } }
  on.message { |channel, payload| puts "message #{channel} #{payload}" }
  on.pmessage do |pattern, channel, payload|
    puts "pmessage #{pattern} #{channel} #{payload}"
    subscriber.punsubscribe if payload == 'hello-2'
  end
  on.punsubscribe { subscriber.unsubscribe }
end
