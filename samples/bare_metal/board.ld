/* A small microcontroller's memory, within what the MPS2 AN386 has. There is no heap. */
MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 256K
  WEIGHTS (r) : ORIGIN = 0x00100000, LENGTH = 256K
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 64K
}

ENTRY(reset)

SECTIONS {
  .weights : { *(.weights) } > WEIGHTS
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH
  .data : { dataStart = .; *(.data*) dataEnd = .; } > RAM AT > FLASH
  .bss : { bssStart = .; *(.bss*) bssEnd = .; } > RAM
  dataImage = LOADADDR(.data);
  stackTop = ORIGIN(RAM) + LENGTH(RAM);
  ASSERT(stackTop - bssEnd >= 8K, "too little room for the stack")
}
