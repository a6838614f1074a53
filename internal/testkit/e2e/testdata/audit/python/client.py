"""One client of the library that the argument names, with its default settings: python3 client.py paho-mqtt"""
import os
import sys
from urllib.parse import urlsplit

url = os.environ["STORMWATCH_URL"]


def paho_mqtt():
    from paho.mqtt.client import Client

    client, address = Client(), urlsplit(url)
    client.on_connect = lambda *_: client.subscribe("flags")
    client.connect(address.hostname, address.port)
    client.loop_forever()


{"paho-mqtt": paho_mqtt}[sys.argv[1]]()
