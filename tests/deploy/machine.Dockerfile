# A Debian machine that boots systemd, with the package installed as a user would install it.
FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends systemd openssl
COPY --from=fanbus-build /src/build/package/fanbus_*.deb /root/fanbus.deb
RUN apt-get install -y --no-install-recommends /root/fanbus.deb
CMD ["/lib/systemd/systemd"]
