#pragma once

namespace matrix::inline core {

// Makes SIGINT, SIGTERM and SIGHUP unwind the stack, so that children, containers and temporary files go too.
void handle_interrupts();

bool interrupt_requested();

// Every long loop calls this.
void throw_if_interrupted();

void sleep_unless_interrupted(double seconds);

}  // namespace matrix::inline core
