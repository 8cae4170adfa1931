# frozen_string_literal: true

# Usage: ruby load_sidekiq.rb work | enqueue COUNT, with the variables in README.md
require 'sidekiq'

if ENV['SENTINEL_PORT']
  redis = { url: 'redis://jobs', sentinels: [{ host: '127.0.0.1', port: ENV['SENTINEL_PORT'].to_i }] }
  Sidekiq.redis = redis
end

# Notes its number.
class Job
  include Sidekiq::Worker

  def perform(number)
    sleep ENV['JOB_SECONDS'].to_f
    File.write(ENV.fetch('RUNS_FILE'), "#{number}\n", mode: 'a')
  end
end

def enqueue(number)
  Job.perform_async(number)
  puts "answered #{number}"
  sleep ENV['PAUSE_SECONDS'].to_f
rescue Redis::BaseError
  sleep 0.1
end

if $PROGRAM_NAME == __FILE__
  exec '/usr/bin/sidekiq', '-r', File.expand_path(__FILE__) if ARGV[0] == 'work'
  $stdout.sync = true
  ARGV[1].to_i.times { |number| enqueue(number) }
end
