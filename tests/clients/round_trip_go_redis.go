package main

import (
	"fmt"
	"os"

	"gopkg.in/redis.v5"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func connect() *redis.Client {
	return redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + os.Args[1], DB: 1})
}

func main() {
	subscriber := must(connect().Subscribe("news"))
	check(subscriber.PSubscribe("n*"))
	for i := 0; i < 2; i++ {
		_ = must(subscriber.Receive()).(*redis.Subscription)
	}
	for i := 0; i < 3; i++ {
		fmt.Println("published", must(connect().Publish("news", fmt.Sprint("hello-", i)).Result()))
	}
	for i := 0; i < 6; i++ {
		if message := must(subscriber.ReceiveMessage()); message.Pattern == "" {
			fmt.Println("message", message.Channel, message.Payload)
		} else {
			fmt.Println("pmessage", message.Pattern, message.Channel, message.Payload)
		}
	}
	check(subscriber.PUnsubscribe())
	check(subscriber.Unsubscribe())
	check(subscriber.Close())
}
