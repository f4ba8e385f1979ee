# Six hosts that are all this machine's sshd, so that the example needs no cloud.
variable "port" {
  type    = number
  default = 22
}

output "hosts" {
  value = {
    for n in range(1, 7) : "web${n}" => {
      host   = "127.0.0.1"
      port   = var.port
      labels = { role = "web", region = n <= 3 ? "eu-1" : "us-1" }
    }
  }
}
