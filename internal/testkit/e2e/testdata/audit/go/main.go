// One client of the library that the argument names, with its default settings: client go-sse
package main

import (
	"log"
	"net/http"
	"os"

	r3labs "github.com/r3labs/sse/v2"
	"github.com/tmaxmax/go-sse"
)

func main() {
	url := os.Getenv("STORMWATCH_URL")
	switch os.Args[1] {
	case "r3labs-sse":
		log.Fatal(r3labs.NewClient(url).SubscribeRaw(func(*r3labs.Event) {}))
	case "go-sse":
		request, err := http.NewRequest(http.MethodGet, url, http.NoBody)
		if err != nil {
			log.Fatal(err)
		}
		log.Fatal(sse.NewConnection(request).Connect())
	}
}
