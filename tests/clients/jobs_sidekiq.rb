# frozen_string_literal: true

# Usage: REDIS_URL=... sidekiq -r ./jobs_sidekiq.rb, and then ruby jobs_sidekiq.rb
require 'sidekiq'
require 'sidekiq/api'

Sidekiq.options[:poll_interval_average] = 0.2

# Counts its runs, and fails the first few.
class Job
  include Sidekiq::Worker

  def perform(name, failures)
    raise 'on purpose' if Sidekiq.redis { |redis| redis.hincrby('runs', name, 1) } <= failures
  end
end

def await_runs(name, count)
  sleep 0.05 until Sidekiq.redis { |redis| redis.hget('runs', name) }.to_i == count
end

if $PROGRAM_NAME == __FILE__
  Job.perform_in(3600, 'never', 0)
  Job.perform_in(0.5, 'scheduled', 0)
  Job.perform_async('flaky', 1)
  await_runs('scheduled', 1)
  puts "scheduled #{Sidekiq::ScheduledSet.new.map(&:args)}"

  retries = Sidekiq::RetrySet.new
  sleep 0.05 until retries.any?
  puts "retry #{retries.first['error_message']}"
  retries.first.reschedule(Time.now)
  await_runs('flaky', 2)

  sleep 0.1 until Sidekiq::Stats.new.failed == 1
  puts "processes #{Sidekiq::ProcessSet.new.map { |process| process['queues'] }}"
  puts "queues #{Sidekiq::Queue.all.map { |queue| [queue.name, queue.size] }}, retries #{retries.size}"
end
